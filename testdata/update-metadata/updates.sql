INSERT INTO updates VALUES ('same', 'kettle', 'blue'), ('changed', 'teapot', 'blue'), ('none', NULL, 'blue'), ('cleared', 'kettle', NULL);
