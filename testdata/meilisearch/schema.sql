CREATE TABLE products (id text PRIMARY KEY, name text, facts json);
CREATE TABLE products_events (event_id integer PRIMARY KEY, id text);
INSERT INTO products VALUES
  ('1', 'kettle', '{"price":1.50,"serial":9007199254740993}'),
  ('a/b é', 'pan', '{"mass":12345678901234567890.0123456789}'),
  ('007', 'lid', NULL);
