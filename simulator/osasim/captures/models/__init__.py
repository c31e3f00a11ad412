"""Models of one channel with more memory than a Markov chain has, and the choice among them."""
