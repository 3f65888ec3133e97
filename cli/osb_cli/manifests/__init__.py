"""Manifests: reading them, comparing them with the platform, and carrying out the difference."""
