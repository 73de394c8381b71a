"""The functions at the top of `guiderail`, which need no project and no scheduler."""
