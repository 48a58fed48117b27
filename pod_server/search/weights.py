"""How the model's similarity counts beside the score of the words."""

# What a similarity of 1 adds to a score. In a dialogue, where a turn means little by itself, it adds less.
MEANING = 70.0
MEANING_IN_DIALOGUE = 10.0
# The share of its rarity that a topic's member adds. The model already rewards a shared word, but often does not know
# that a pub is no place for someone who is sober.
ON_TOPIC = 2.0

# An event that shares no word with the question is left out below the first similarity, and anything else the second.
LEAST_SIMILARITY = 0.1
LEAST_RELATED_SIMILARITY = 0.25
