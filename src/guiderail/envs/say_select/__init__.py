"""Say-Select: a speaker sees which balls pay, and a listener picks one."""
