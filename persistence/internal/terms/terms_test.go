package terms

import (
	"flag"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func termsOf(bank, text string) []string {
	return strings.Split(strings.Trim(strings.Replace(Vector(bank, text), "'"+versionMark, "'", 1), "'"), "' '")
}

func finds(term Term, stored []string) bool {
	return slices.ContainsFunc(stored, func(s string) bool { return s == term.Text || Initial(s) == term.Text })
}

func TestEveryTermOfAQueryFindsItsText(t *testing.T) {
	t.Parallel()
	for query, text := range map[string]string{
		"cafe":          "Zoë's CAFÉ",
		"zoe\u0308":     "Zoë's café",
		"strasse":       "Die Straße",
		"lodz":          "Łódź",
		"istanbul":      "İstanbul",
		"viet":          "Việt Nam",
		"οδος":          "ΟΔΌΣ",
		"ежик":          "Ёжик",
		"محمد":          "مُحَمَّد",
		"हिन्दी":        "मुझे हिन्दी पसंद है",
		"iphone 15":     "ｉＰｈｏｎｅ　１５",
		"office":        "the oﬃce",
		"cooperate":     "co\u00adoperate",
		"hikes":         "Ana went hiking.",
		"not":           "Ana doesn’t swim.",
		"猫":             "我养了一只猫，它叫咪咪",
		"咪":             "咪咪",
		"钢琴":            "我喜欢弹钢琴和品茶",
		"酒吧":            "昨天去酒吧了",
		"python":        "我在学Python编程",
		"コーヒー":          "毎朝ｺｰﾋｰを飲む",
		"กาแฟ":          "ฉันชอบกาแฟมาก",
		"서울":            "나는 서울에 산다",
		"🐈":             "mine:🐈🐕",
		"The Who":       "Ana saw The Who.",
		"Will":          "Her son is Will.",
		"example.org":   "ann@example.org",
		"It is the tea": "tea",
		"user name":     "call getUserName()",
		"http server":   "an HTTPServer",
		"urls":          "two URLs",
		"buy":           "I bought a bike.",
		"3.11":          "It needs 3.11.2.",
		"10.0.1.12":     "http://10.0.1.12:8080/x",
		"c++":           "我在学C++编程",
		"well-known":    "It is well known.",
	} {
		wanted, _ := Query("b", query)
		if len(wanted) == 0 {
			t.Errorf("%q has no terms", query)
		}
		for _, term := range wanted {
			if !finds(term, termsOf("b", text)) {
				t.Errorf("term %q of %q is not in %s", term.Text, query, Vector("b", text))
			}
		}
	}
}

func TestPunctuationTellsNamesAndNumbersApart(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ query, right, wrong string }{
		{"C++", "Ana writes C++.", "Ana writes C and C#."},
		{"c#", "Ana writes C#, mostly.", "Ana writes C++ and C."},
		{"C", "Ana writes C.", "Ana writes C++ and C#."},
		{".NET", "Ana uses .NET", "Ana mends a net."},
		{"10.0.1.12", "It is at 10.0.1.12.", "It is at 10.0.12.1."},
		{"1.1.2.1", "1.1.2.1", "1.2.1.1"},
		{"3.11.2", "Use v3.11.2", "Use v3.2.11"},
		{"2024-03-05", "Due 2024-03-05", "Due 2024-05-03"},
		{"10:30", "At 10:30", "At 30:10"},
		{"ann@bo.org", "ann@bo.org", "bo@ann.org"},
		{"user_id", "the user_id", "the id_user"},
		{"getUserName", "get_user_name", "getusername2"},
	} {
		wanted, _ := Query("b", c.query)
		held := func(text string) int {
			return len(slices.DeleteFunc(slices.Clone(wanted), func(term Term) bool { return !finds(term, termsOf("b", text)) }))
		}
		if held(c.right) <= held(c.wrong) {
			t.Errorf("%q: %q holds %d of its terms, and %q holds %d", c.query, c.right, held(c.right), c.wrong, held(c.wrong))
		}
	}
}

func TestMarksThatTellWordsApartAreKept(t *testing.T) {
	t.Parallel()
	for query, text := range map[string]string{"が": "か", "कुल": "कल"} {
		if wanted, _ := Query("b", query); finds(wanted[0], termsOf("b", text)) {
			t.Errorf("%q finds %q", query, text)
		}
	}
}

// A change here means that rows already stored need their terms rewritten.
func TestStoredTermsDoNotChange(t *testing.T) {
	t.Parallel()
	const want = `'JNS5=eYbbs3rmhJ':2 'JNS5ana' 'JNS5cafe' 'JNS5cat' 'JNS5run' 'JNS5小猫' 'JNS5猫' 'JNS5的小'`
	if got := Vector("ana", "Ana's cats are running to the café; the cats! 我的小猫"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestOnlyStopWordsMakeAQueryVague(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]bool{
		"": true, "?!": true, "Who am I?": true, "What do you know about me?": true, "你还记得我吗？": true,
		"Where do I live?": false, "我的猫叫什么？": false,
	} {
		if _, vague := Query("b", text); vague != want {
			t.Errorf("%q: vague = %t, want %t", text, vague, want)
		}
	}
}

func TestStatementIgnoresOnlyForm(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"Ana likes tea.", " ana  likes TEA", true},
		{"我喜欢茶。", "我喜欢茶", true},
		{"Ana owes Bob", "Bob owes Ana", false},
		{"Ana writes C++", "Ana writes C#", false},
		{"It is -5", "It is 5", false},
	} {
		if same := slices.Contains(termsOf("b", c.a), Statement("b", c.b)); same != c.same {
			t.Errorf("%q and %q: same = %t, want %t", c.a, c.b, same, c.same)
		}
	}
}

func TestBanksHaveTermsOfTheirOwn(t *testing.T) {
	t.Parallel()
	for _, term := range termsOf("a", "tea 茶") {
		if slices.Contains(termsOf("b", "tea 茶"), term) {
			t.Errorf("both banks have %q", term)
		}
	}
}

func TestTermsAreBounded(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("xж", 5000)
	for i := range 2 * maxTextTerms {
		text += " w" + strconv.Itoa(i)
	}
	stored := termsOf("b", text)
	if len(stored) != maxTextTerms+1 {
		t.Errorf("%d terms stored, want %d", len(stored), maxTextTerms+1)
	}
	for _, term := range stored {
		if len(term) > prefixBytes+maxWordBytes || !utf8.ValidString(term) {
			t.Errorf("stored %q", term)
		}
	}
	if wanted, _ := Query("b", text); len(wanted) != maxQueryTerms {
		t.Errorf("%d terms wanted, want %d", len(wanted), maxQueryTerms)
	}
}

func TestAnyTextFindsItselfAndStaysText(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"'", `\`, "\x00", "\xff", "的", "猫", "什么", "n't", " ", ":*", ".", "+", "1", "aB", "went"}))
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		stored := termsOf("b", text)
		for _, term := range stored {
			if strings.ContainsAny(term, "'\\ \x00") || !utf8.ValidString(term) {
				t.Fatalf("stored %q", term)
			}
		}
		wanted, _ := Query("b", text)
		for _, term := range wanted {
			if !finds(term, stored) {
				t.Fatalf("%q is not in %q", term.Text, stored)
			}
		}
	})
}

func BenchmarkVector(b *testing.B) {
	for name, text := range map[string]string{
		"English": "Emily enjoys painting, playing the piano and tea tasting at weekends.",
		"Chinese": "张曼婷很喜欢绘画、弹钢琴和品茶，周末常去公园散步。",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Vector("bank", text)
			}
		})
	}
}
