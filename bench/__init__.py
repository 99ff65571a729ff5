"""`make bench`: each limit measured beside its baseline, in one run."""
