"""What every model family shares: sequences, shards, the EM loop, threads and errors."""
