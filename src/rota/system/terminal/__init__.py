"""What a program on a terminal shows, worked out only while someone watches."""
