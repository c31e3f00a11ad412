from osasim.cli._checking import checking

command = checking("model", "channel model, such as mine.py:Name")
