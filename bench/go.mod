// The benchmark. go.work lends it the product's packages and libraries.
module github.com/tablefeed/tablefeed/bench

go 1.26.8
