INSERT INTO adds VALUES ('same', 'kettle'), ('changed', 'kettle'), ('none', 'kettle'), ('cleared', 'kettle');
