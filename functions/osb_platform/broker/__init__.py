"""The OSB client and its shared connections."""
