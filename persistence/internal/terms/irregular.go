package terms

import "strings"

// baseForms maps the English forms that a stemmer can't undo to their base, so
// that "What did I buy?" finds "I bought". Forms that are mostly another word,
// such as "left" and "rose", are not listed.
var baseForms = func() map[string]string {
	const list = `become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought
		catch:caught choose:chose,chosen come:came draw:drew,drawn drink:drank,drunk drive:drove,driven
		eat:ate,eaten fall:fell,fallen feed:fed feel:felt fight:fought find:found fly:flew,flown
		forget:forgot,forgotten get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown hear:heard
		hold:held keep:kept lead:led learn:learnt lend:lent lose:lost make:made meet:met pay:paid
		ride:rode,ridden run:ran see:saw,seen sell:sold send:sent sing:sang,sung sit:sat sleep:slept
		speak:spoke,spoken spend:spent stand:stood steal:stole,stolen swim:swam take:took,taken teach:taught
		think:thought throw:threw,thrown understand:understood wake:woke wear:wore,worn win:won
		write:wrote,written child:children foot:feet man:men mouse:mice tooth:teeth woman:women`
	bases := map[string]string{}
	for entry := range strings.FieldsSeq(list) {
		base, forms, _ := strings.Cut(entry, ":")
		for form := range strings.SplitSeq(forms, ",") {
			bases[form] = stem(base)
		}
	}
	return bases
}()
