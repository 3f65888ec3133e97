"""The REST API. It validates and writes desired state; it calls no broker and reads no secret."""
