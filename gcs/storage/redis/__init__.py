"""Redis as the record that outlives the head. Imported only when Ray passes its address."""
