"""Local mode: the real stack in an emulator of AWS, and a sample broker to try it with."""
