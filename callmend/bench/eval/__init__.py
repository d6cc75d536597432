"""Live evaluation: a small agent works through suites of tasks against mock tools, with and without the proxy."""
