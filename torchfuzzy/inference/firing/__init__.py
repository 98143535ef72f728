"""The forms of firing: from inputs ``(inputs, batch)`` to the rules' strengths."""
