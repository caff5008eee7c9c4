PRAGMA journal_mode = WAL;

CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, description TEXT, price REAL);
CREATE TABLE tags (product_id INTEGER NOT NULL REFERENCES products, tag TEXT NOT NULL, PRIMARY KEY (product_id, tag));

INSERT INTO products VALUES
    (1, 'Copper kettle', 'Hammered by hand. Boils two litres.', 89),
    (2, 'Glass kettle', 'Electric, and switches itself off.', 39.9),
    (3, 'Cast iron pan', 'Seasoned, 28 cm across.', 45),
    (4, 'Iron teapot', 'Keeps tea warm long after the kettle has cooled.', 52),
    (5, 'Bread knife', 'A long serrated blade on a beech handle.', 27.5),
    (6, 'Café press', 'Makes four cups of coffee.', 21),
    (7, 'Pepper mill', 'Walnut, with a ceramic grinder.', 33),
    (8, 'Linen apron', 'Two pockets, washes at 60 °C.', 29);

INSERT INTO tags VALUES (1, 'handmade'), (3, 'oven'), (4, 'tea'), (6, 'coffee');
