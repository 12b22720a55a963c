"""`face-tracker demo`, and the video clip that it and the tests play."""
