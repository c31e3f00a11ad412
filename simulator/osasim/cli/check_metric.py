from osasim.cli._checking import checking

command = checking("metric", "metric, such as mine.py:Name")
