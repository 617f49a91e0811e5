var words = JSON.parse('{"list": ["stimulus", "port", "channel", "master"]}').list;
for (var i = 0; i < 30; ++i) {
  try {
    words.push(words[i].replace(/[aeiou]/g, String(i * 1.5)).slice(0, 12));
    if (i % 10 === 0) throw new Error(words[i]);
  } catch (error) {
    words.sort();
  }
}
print(words.length);
