"""The commands of `osb`: arguments in, one call out. main.py loads a module only when its command runs."""
