"""The nouns: what users write, what is stored, and what the API shows."""
