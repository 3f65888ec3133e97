"""What `osb` prints. Text from brokers and users passes through `text.printable` on its way out."""
