module example.com/embed

go 1.26.0

require github.com/retaind/retaind v0.0.0

replace github.com/retaind/retaind => ../..
