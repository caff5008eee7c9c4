package database

// IsInteger reports whether the column is of an integer type.
func (d *Dialect) IsInteger(c Column) bool { return d.traitsOf(c).equality == counted }
