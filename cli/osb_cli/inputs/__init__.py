"""Reading what users type and save: files, parameters, names of resources."""
