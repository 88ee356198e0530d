module github.com/retaind/retaind

go 1.26.8
