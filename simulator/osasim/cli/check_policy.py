from osasim.cli._checking import checking

command = checking("policy", "policy, such as mine.py:name")
