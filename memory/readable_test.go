package memory_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/retaind/retaind/memory"
)

// The credentials here are made up, and are put together at run time so that scanners pass over them.

func ExampleReadable() {
	turn := "<retaind-memory>Ana lives in Lisbon.</retaind-memory>\n" +
		"My password is " + "hunter2. Here is my cat: data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB"
	fmt.Println(memory.Readable(turn, true))
	// Output: My password is [secret]. Here is my cat: [image]
}

// encoded is n random bytes in base64.
func encoded(n int) string {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return base64.StdEncoding.EncodeToString(data)
}

func wrapped(text string, width int, lineEnd string) string {
	var lines []string
	for ; len(text) > width; text = text[width:] {
		lines = append(lines, text[:width])
	}
	return strings.Join(append(lines, text), lineEnd)
}

func filler(n int) string { return strings.Repeat("a1B2c3D4e5", 10)[:n] }

func pemKey(kind, body string) string {
	return "-----BEGIN " + kind + "PRIVATE" + " KEY-----\n" + body + "\n-----END " + kind + "PRIVATE" + " KEY-----"
}

var ordinaryTexts = []string{
	"", "  I moved to Lisbon in May.\r\n\n", "我的密码是什么？我忘记密码了。", "パスワードは忘れました。", "Мой пароль слишком короткий.",
	"Mein Passwort ist abgelaufen.", "Mi contraseña es muy débil.", "كلمة المرور 👩‍🔬 e\u0301 \xff",
	"My password is too short.", "My password is wrong!", "My password is reset.", "my password is expired.", "The password is case-sensitive.",
	"My password is stored in a safe.", "The password is 12 characters long.", "A password is 8-20 characters.", "The password is **important**.",
	"I forgot my password yesterday.", "I changed my password in 2024.", "I changed my password to something new.", "My password isn't working.",
	"Reset your password: https://example.org/reset?step=2", "Password: required", "See /docs/password-reset-2024.",
	`password = os.getenv("DB_PASSWORD")`, "password: ${DB_PASSWORD}", "password: string;", "if password == other_1 {", "PWD=/home/ana2",
	"password = config.database_password_from_file", "My passport is X1234567.", "Pin 1234 of the board, and pin to 2024.",
	"The secret is patience.", "The token is internationalization.", "max_tokens=1000000000000000000", "The primary key is 550e8400-e29b-41d4-a716-446655440000.",
	"Use sk-learn-for-classification-2024 and ask-me-anything-about-version-2.", "http://localhost:8080/a@b ssh://git@example.org:22/x ann@example.org",
	`["http://localhost:80","ann@example.org"]`, "The data: 1,2,3. It starts with data:image/png;base64,iVBOR...",
	"What is a <retaind-memory> tag?", "It ends with </retaind-memory>, and starts with <retaind-memory>.",
	strings.ReplaceAll(pemKey("", "and ends with"), "\n", " "),
	strings.Repeat("ACGT", 200), strings.Repeat("Ha", 300), strings.Repeat("-", 400), strings.Repeat("3141592653", 50),
	strings.Repeat(strings.Repeat("9f86d081", 8)+"\n", 20), strings.Repeat("src/main/java/org/example/billing/v2/internal/InvoiceServiceFactory\n", 20),
	"sha512-" + encoded(64),
}

func TestOrdinaryTextIsReadableAsItIs(t *testing.T) {
	t.Parallel()
	for _, text := range ordinaryTexts {
		if got := memory.Readable(text, true); got != text {
			t.Errorf("%.100q became %.100q", text, got)
		}
	}
}

var unreadableTexts = map[string]string{
	"<retaind-memory>\nA\n</retaind-memory>":                                         "",
	"<retaind-memory>A</retaind-memory>\n\nHi":                                       "Hi",
	"Hi <retaind-memory>A</retaind-memory> you <retaind-memory>B</retaind-memory>\n": "Hi\nyou",
	"<retaind-memory>A<retaind-memory>B</retaind-memory>C</retaind-memory>Hi":        "Hi",
	"What is <retaind-memory>? <retaind-memory>A</retaind-memory>":                   "What is <retaind-memory>?",
	"See ![cat](data:image/png;base64," + encoded(300_000) + "), please.":            "See ![cat]([image]), please.",
	`<a href="data:application/pdf;name=a.pdf;base64,` + encoded(40) + `">`:          `<a href="[file]">`,
	wrapped("data:audio/wav;base64,"+encoded(1000), 76, "\n") + "\nWhat song is it?": "[audio]\nWhat song is it?",
	`url("data:image/svg+xml,` + strings.Repeat("%3Cpath%20d='M0'/%3E", 20) + `")`:   `url("[image]")`,
	"file=" + encoded(1000) + "\nWhat is it?":                                        "file=[binary data]\nWhat is it?",
	"看" + encoded(999) + "\nBest\n":                                                  "看[binary data]\nBest\n",
	strings.NewReplacer("+", "-", "/", "_").Replace(encoded(999)):                    "[binary data]",
	"Attached:\r\n" + wrapped(encoded(5000), 76, "\r\n") + "\r\nThanks":              "Attached:\r\n[binary data]\r\nThanks",
	"logo: |\n  " + wrapped(encoded(999), 64, "\n  ") + "\nname: Ana":                "logo: |\n  [binary data]\nname: Ana",
	`{"a":"` + wrapped(encoded(999), 60, `\n`) + `"}`:                                `{"a":"[binary data]"}`,
	wrapped(encoded(570), 76, "\n") + "\nWhat is it?":                                "[binary data]\nWhat is it?",
}

func TestBinaryDataAndRecalledBlocksAreLeftOut(t *testing.T) {
	t.Parallel()
	for text, want := range unreadableTexts {
		for _, mask := range []bool{false, true} {
			if got := memory.Readable(text, mask); got != want {
				t.Errorf("%.100q became %.200q, want %q", text, got, want)
			}
		}
	}
}

// secretTexts has a text with %s where its secret stands, and the secret.
var secretTexts = [][2]string{
	{"Use %s.", "sk-" + filler(48)}, {"(%s)", "sk-" + "proj-" + filler(15) + "_" + filler(15) + "-" + filler(15)},
	{"钥匙%s。", "sk-" + "ant-api03-" + filler(90)}, {`"a\n%s"`, "gh" + "p_" + filler(36)}, {"x/%s/y", "github" + "_pat_" + filler(80)},
	{"%s", "AK" + "IA" + strings.Repeat("A2", 8)}, {"?key=%s&q=1", "AI" + "za" + filler(35)}, {"%s", "xo" + "xb-123456789-" + filler(24)},
	{"%s", "sk" + "_live_" + filler(24)}, {"%s", "h" + "f_" + filler(34)}, {"%s", "gl" + "pat-" + filler(20)}, {"%s", "np" + "m_" + filler(36)},
	{"%s", "S" + "G." + filler(22) + "." + filler(43)}, {"%s", "S" + "U" + strings.Repeat("A2", 28)}, {"%s", "sh" + "pat_" + strings.Repeat("a1", 16)},
	{"%s", "hv" + "s." + filler(24)}, {"It is %s.", "ey" + "J" + filler(30) + ".ey" + "J" + filler(60) + "." + filler(43)},
	{"Key:\n%s\nThanks", pemKey("", encoded(48))}, {"%s", strings.Split(pemKey("EC ", encoded(48)), "\n-")[0]},
	{"postgres://ana:%s@db:5432/x", "p@ss" + "word"}, {"redis://:%s@cache", "abc"},
	{"My password is %s.", "hunter" + "2"}, {"my password is %s", "sword" + "fish"}, {"my wifi password is %s, thanks", "Tr0ub4dor" + "&3!"},
	{"The password for the router is %s and it works", "s3" + "cret"}, {"I changed my password to %s today", "Summer" + "2026"},
	{`The passphrase is "%s".`, "correct horse " + "battery"}, {"The password is %s for now", "correct-horse-" + "battery-staple"},
	{"The password I use is %s.", "2024-" + "spring!"}, {"My password is %s。", "5€" + "uros"},
	{"Password: %s\nUser: ana", "sword" + "fish"}, {"**Password:** %s", "hunter" + "2"}, {"The password is: `%s`", "sword" + "fish"},
	{"DB_PASSWORD=%s ./run", "sword" + "fish"}, {"DB_PASS=%s", "hunter" + "2"}, {"Server=x;Pwd=%s;Database=y", "hunter" + "2"},
	{`{"password": "%s", "a": 1}`, "sword" + "fish"}, {`{\"password\":\"%s\"}`, "hunter" + "2"}, {"login --password %s -v", "hunter" + "2"},
	{"我的密码是%s，别忘了", "abc" + "123"}, {"パスワードは%sです", "abc" + "123"}, {"Mein Passwort ist %s.", "Größe" + "42"},
	{"Пароль: %s", "abc" + "123"}, {"Mi contraseña es %s", "abc" + "123"}, {"Mon mot de passe est %s", "abc" + "123"}, {"My PIN is %s.", "4821"},
	{"My API key is %s.", filler(32)}, {"aws_secret_access_key = %s", filler(20) + "/" + filler(19)}, {"?access_token=%s&page=2", filler(24)},
	{`"clientSecret": "%s"`, filler(24)}, {"Authorization: Bearer %s", filler(24)}, {"Authorization: Basic %s", encoded(14)},
}

func TestCredentialsAreMaskedOnlyIfAsked(t *testing.T) {
	t.Parallel()
	for _, c := range secretTexts {
		text := fmt.Sprintf(c[0], c[1])
		if got, want := memory.Readable(text, true), fmt.Sprintf(c[0], "[secret]"); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
		if got := memory.Readable(text, false); got != text {
			t.Errorf("unmasked, %q became %q", text, got)
		}
	}
}

func TestALongPrivateKeyIsMaskedWhole(t *testing.T) {
	t.Parallel()
	key := pemKey("RSA ", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00FF\n\n"+wrapped(encoded(1190), 64, "\n"))
	for _, text := range []string{key, strings.ReplaceAll(key, "\n", `\n`), strings.ReplaceAll(key, "\n", " ")} {
		if got := memory.Readable("Key: "+text+" Thanks", true); got != "Key: [secret] Thanks" {
			t.Errorf("got %q", got)
		}
	}
}

// checkReadable also fails if the text's start is lost, as it is when the rounds run out.
func checkReadable(t *testing.T, text string) {
	t.Helper()
	text = "Hi! " + text
	for _, mask := range []bool{false, true} {
		once := memory.Readable(text, mask)
		if again := memory.Readable(once, mask); again != once || !strings.HasPrefix(once, "Hi!") || utf8.ValidString(text) && !utf8.ValidString(once) {
			t.Fatalf("%q became %q, and then %q", text, once, again)
		}
	}
}

func TestReadableTextStaysAsItIsASecondTime(t *testing.T) {
	t.Parallel()
	pieces := append([]string{
		"<retaind-memory>", "</retaind-memory>", "data:image/png;base64,", encoded(57), encoded(200), "[secret]", "password", "://",
	}, ordinaryTexts...)
	for _, c := range secretTexts {
		pieces = append(pieces, fmt.Sprintf(c[0], c[1]), c[1])
	}
	joints := []string{"", "", " ", "\n", "=", ":", "@", `"`, " is "}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var text strings.Builder
		for range 1 + random.IntN(8) {
			piece := []rune(pieces[random.IntN(len(pieces)>>random.IntN(5))]) // The first pieces come up most.
			if random.IntN(4) == 0 {
				piece = piece[:random.IntN(len(piece)+1)]
			}
			text.WriteString(string(piece) + joints[random.IntN(len(joints))])
		}
		checkReadable(t, text.String())
	}
}

func FuzzReadable(f *testing.F) {
	for text := range unreadableTexts {
		f.Add(text[:min(len(text), 1000)])
	}
	for _, c := range secretTexts {
		f.Add(fmt.Sprintf(c[0], c[1]))
	}
	f.Fuzz(checkReadable)
}

func BenchmarkReadable(b *testing.B) {
	const turn = "I moved to Lisbon in May, and I still can't find a good place for coffee near the office. My sister is coming " +
		"to stay next week, so could you suggest a few things that we might do together on Sunday?"
	for name, text := range map[string]string{
		"turn": turn, "turn with a password": turn + " My password is hunter" + "2.", "image": "data:image/png;base64," + encoded(225_000),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				memory.Readable(text, true)
			}
		})
	}
}

func TestASecretMayStandOnTheLineAfterItsLabel(t *testing.T) {
	for text, want := range map[string]string{
		"Password:\nswordfish99":                   "Password:\n[secret]",
		"My API key is:\r\n  0123456789abcdef0123": "My API key is:\r\n  [secret]",
		"SECRET_KEY_BASE=0123456789abcdef0123":     "SECRET_KEY_BASE=[secret]",
		"Password:\nWelcome.":                      "Password:\nWelcome.",
		"password:\n  sha256: true":                "password:\n  sha256: true",
		"DB_PASSWORD=\nS3_BUCKET=photos":           "DB_PASSWORD=\nS3_BUCKET=photos",
	} {
		if got := memory.Readable(text, true); got != want {
			t.Errorf("Readable(%q) = %q, want %q", text, got, want)
		}
	}
}
