package dashboard

var (
	Sign    = sign
	BankURL = bankURL
)
