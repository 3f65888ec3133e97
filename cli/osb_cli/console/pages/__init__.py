"""One function for each page: from a visit to a response."""
