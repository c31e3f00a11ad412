from osasim.cli._checking import checking

command = checking("reward", "reward, such as mine.py:function")
