"""Join the sensors and the managers into one reading of each daemon."""
