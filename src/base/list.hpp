// An intrusive, circular, doubly linked list: no allocation, and removal without the list.
#pragma once

#include "base/assert.hpp"
#include "base/non_copyable.hpp"

namespace railmpi {

// An element derives from one ListNode for each list that it can be in; `Tag` tells them apart.
template <typename Tag = void>
class ListNode : NonCopyable {
 public:
  bool linked() const { return next_ != nullptr; }
  void unlink() {
    RAILMPI_ASSERT(linked());
    previous_->next_ = next_;
    next_->previous_ = previous_;
    next_ = nullptr;
  }

 private:
  template <typename, typename>
  friend class List;

  ListNode* next_ = nullptr;
  ListNode* previous_ = nullptr;
};

template <typename T, typename Tag = void>
class List {
  using Node = ListNode<Tag>;

 public:
  class Iterator {
   public:
    explicit Iterator(Node* node) : node_(node) {}
    T& operator*() const { return static_cast<T&>(*node_); }
    Iterator& operator++() {
      node_ = node_->next_;
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    Node* node_;
  };

  List() { ends_.next_ = ends_.previous_ = &ends_; }

  bool empty() const { return ends_.next_ == &ends_; }
  T& front() { return static_cast<T&>(*ends_.next_); }
  T& back() { return static_cast<T&>(*ends_.previous_); }
  Iterator begin() { return Iterator(ends_.next_); }
  Iterator end() { return Iterator(&ends_); }

  void push_back(T& element) { link(element, *ends_.previous_, ends_); }
  void push_front(T& element) { link(element, ends_, *ends_.next_); }
  T& pop_front() {
    T& element = front();
    ends_.next_->unlink();
    return element;
  }

  // Calls `visit` on each element. It may unlink that element, but no other.
  template <typename Visit>
  void sweep(Visit&& visit) {
    for (Node* node = ends_.next_; node != &ends_;) {
      Node* next = node->next_;
      visit(static_cast<T&>(*node));
      node = next;
    }
  }

 private:
  static void link(Node& node, Node& previous, Node& next) {
    RAILMPI_ASSERT(!node.linked());
    node.next_ = &next;
    node.previous_ = &previous;
    previous.next_ = next.previous_ = &node;
  }

  Node ends_;
};

}  // namespace railmpi
