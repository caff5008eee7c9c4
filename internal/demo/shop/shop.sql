PRAGMA journal_mode = WAL;

CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, description TEXT, price REAL);

CREATE TABLE product_events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    op TEXT NOT NULL,
    id INTEGER NOT NULL,
    name TEXT,
    description TEXT,
    price REAL
);

CREATE TRIGGER product_added AFTER INSERT ON products BEGIN
    INSERT INTO product_events (op, id, name, description, price)
    VALUES ('add', NEW.id, NEW.name, NEW.description, NEW.price);
END;

CREATE TRIGGER product_updated AFTER UPDATE ON products BEGIN
    INSERT INTO product_events (op, id) SELECT 'remove', OLD.id WHERE OLD.id <> NEW.id;
    INSERT INTO product_events (op, id, name, description, price)
    VALUES ('update', NEW.id, NEW.name, NEW.description, NEW.price);
END;

CREATE TRIGGER product_removed AFTER DELETE ON products BEGIN
    INSERT INTO product_events (op, id) VALUES ('remove', OLD.id);
END;

INSERT INTO products VALUES
    (1, 'Copper kettle', 'Hammered by hand. Boils two litres.', 89),
    (2, 'Glass kettle', 'Electric, and switches itself off.', 39.9),
    (3, 'Cast iron pan', 'Seasoned, 28 cm across.', 45),
    (4, 'Iron teapot', 'Keeps tea warm long after the kettle has cooled.', 52),
    (5, 'Bread knife', 'A long serrated blade on a beech handle.', 27.5),
    (6, 'Café press', 'Makes four cups of coffee.', 21),
    (7, 'Pepper mill', 'Walnut, with a ceramic grinder.', 33),
    (8, 'Linen apron', 'Two pockets, washes at 60 °C.', 29);
