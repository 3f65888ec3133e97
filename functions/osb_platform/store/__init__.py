"""DynamoDB and Secrets Manager. `table` and `vault` are the two narrow interfaces that the rest is built on."""
