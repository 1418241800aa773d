"""Two catalogs compared star by star."""
