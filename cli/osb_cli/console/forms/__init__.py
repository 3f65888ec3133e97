"""Forms made from JSON Schemas. They judge nothing: the API's dry run does."""
