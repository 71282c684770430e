"""Operations that make a subject ready for analysis."""
