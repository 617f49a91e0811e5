#include <weft/trace.h>

struct Account {
  int id;
  WEFT_SECRET int pin;
};

volatile long total;

int Login(const char* user, WEFT_SECRET const char* password) { return user[0] + password[0]; }
WEFT_SECRET long Token(const Account& account) { return 7070707L + account.pin; }
WEFT_NO_TRACE void Unprobed(int shown, WEFT_SECRET long key, Account account, Account* pointer) {
  total = shown + key + account.pin + pointer->pin;
}
WEFT_NO_TRACE WEFT_SECRET long UnprobedToken(int shown) { return 7070707L + shown; }

int main() {
  Account account{5, 7070707};
  total = Login("ada", "hunter7070707");
  total = Token(account);
  Unprobed(1, 7070707, account, &account);
  total = UnprobedToken(0);
}
