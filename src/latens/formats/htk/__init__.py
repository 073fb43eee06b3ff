"""HTK's files: parameters, configurations, script lists, labels and models. See docs/htk.md."""
