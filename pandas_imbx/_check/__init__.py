"""Does a table keep within a script's limits, and is it like its baseline?"""
