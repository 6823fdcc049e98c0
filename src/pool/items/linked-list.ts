/** A list that is linked through its members' own fields, so that adding and removing allocate nothing. */

export interface Linked<Member> {
  previous: Member | undefined;
  next: Member | undefined;
}

/** First in, first out, with removal from anywhere. A member is in one list at a time. */
export class LinkedList<Member extends Linked<Member>> {
  first: Member | undefined = undefined;
  last: Member | undefined = undefined;

  push(member: Member): void {
    member.previous = this.last;
    if (this.last === undefined) this.first = member;
    else this.last.next = member;
    this.last = member;
  }

  remove(member: Member): void {
    const { previous, next } = member;
    if (previous === undefined) this.first = next;
    else previous.next = next;
    if (next === undefined) this.last = previous;
    else next.previous = previous;
    member.previous = undefined;
    member.next = undefined;
  }

  toArray(): Member[] {
    const members: Member[] = [];
    for (let member = this.first; member !== undefined; member = member.next) members.push(member);
    return members;
  }
}
