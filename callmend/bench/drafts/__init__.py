"""Rules drafted from calls in unknown syntaxes: `sightings` cuts each call up, `guesses` proposes and `rules` tests."""
