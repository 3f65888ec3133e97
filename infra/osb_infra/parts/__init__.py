"""The pieces of `OsbPlatform`, one for each concern. None of them is public."""
