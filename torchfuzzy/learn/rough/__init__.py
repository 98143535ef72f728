"""The c-means and rough-set classifier, and the decision tables that it reduces."""
