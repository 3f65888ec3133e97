"""A small real service to try the platform with: key-value stores over HTTP, and the broker that hands them out."""
