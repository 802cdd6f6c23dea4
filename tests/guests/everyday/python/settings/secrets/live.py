WORD = "a word that stays behind"
