"""The forms of defuzzification: from the rules' strengths to outputs ``(columns, batch)``."""
