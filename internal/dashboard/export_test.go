package dashboard

var BankURL = bankURL
