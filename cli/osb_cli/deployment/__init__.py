"""Deploying the stack with the CDK's command, which `osb deploy` and `osb dev` both do."""
