"""Asking again: what is wrong with an attempt, the strategies that answer it, and the policy that picks one."""
