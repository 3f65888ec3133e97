"""Handlers of CloudFormation custom resources. They are deployed without the rest, so their imports are relative."""
