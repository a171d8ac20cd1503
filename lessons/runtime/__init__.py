"""What runs a lesson's script for a student. The scripts reach it through `lessons.lab`."""
