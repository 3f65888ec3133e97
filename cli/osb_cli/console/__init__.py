"""The web console of `osb ui`: pages rendered on this machine, over the client and the workflows."""
